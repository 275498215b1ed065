class File {
  type = 'file';

  constructor(text = '') {
    this.text = text;
  }

  get size() {
    return this.text.length;
  }
}

class Directory {
  type = 'directory';
  size = 0;
  children = new Map();

  names() {
    return [...this.children.keys()].sort();
  }
}

module.exports = { Directory, File };
