const { FsError } = require('./errors');
const { normalize, split, within } = require('./paths');

const CACHE_SIZE = 512;

/** Finds what paths name, and remembers the directories that it has been through. */
class Resolver {
  #root;
  #directories = new Map();

  constructor(root) {
    this.#root = root;
  }

  /** The place that a path names. Its node is undefined if only the last part is missing. */
  locate(path) {
    const parts = split(path);
    if (parts.length === 0) return { path: '/', parent: null, name: '', node: this.#root };
    const name = parts.pop();
    const parent = this.#directory(parts, path);
    return { path: normalize(path), parent, name, node: parent.children.get(name) };
  }

  /** To be called when a directory leaves this path. */
  forget(path) {
    for (const key of this.#directories.keys()) {
      if (within(key, path)) this.#directories.delete(key);
    }
  }

  #directory(parts, asked) {
    const key = `/${parts.join('/')}`;
    if (this.#directories.has(key)) return this.#directories.get(key);
    let node = this.#root;
    for (const part of parts) {
      node = node.children.get(part);
      if (!node) throw new FsError('ENOENT', asked);
      if (node.type !== 'directory') throw new FsError('ENOTDIR', asked);
    }
    if (this.#directories.size >= CACHE_SIZE) this.#directories.clear();
    this.#directories.set(key, node);
    return node;
  }
}

module.exports = { Resolver };
