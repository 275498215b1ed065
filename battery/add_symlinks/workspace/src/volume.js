const { FsError } = require('./errors');
const { Guard } = require('./guard');
const { Directory, File } = require('./nodes');
const { split, within } = require('./paths');
const { Resolver } = require('./resolver');
const { Watchers } = require('./watchers');

class Volume {
  #resolver = new Resolver(new Directory());
  #watchers = new Watchers();

  constructor({ quota = Infinity } = {}) {
    this.guard = new Guard(quota);
  }

  get used() {
    return this.guard.used;
  }

  stat(path) {
    const { type, size } = this.#existing(path).node;
    return { type, size };
  }

  exists(path) {
    try {
      return Boolean(this.stat(path));
    } catch (error) {
      if (error.code === 'ENOENT' || error.code === 'ENOTDIR') return false;
      throw error;
    }
  }

  readFile(path) {
    const { node } = this.#existing(path);
    if (node.type !== 'file') throw new FsError('EISDIR', path);
    return node.text;
  }

  readdir(path) {
    return this.#directory(path).node.names();
  }

  writeFile(path, text) {
    const place = this.#resolver.locate(path);
    if (!place.node) return this.#create(place, new File(text));
    if (place.node.type !== 'file') throw new FsError('EISDIR', path);
    this.guard.checkChange(place.path);
    this.guard.charge(text.length - place.node.size, path);
    place.node.text = text;
    this.#watchers.emit('change', place.path);
  }

  appendFile(path, text) {
    this.writeFile(path, (this.exists(path) ? this.readFile(path) : '') + text);
  }

  mkdir(path, { recursive = false } = {}) {
    if (!recursive) return this.#create(this.#resolver.locate(path), new Directory());
    let reached = '';
    for (const part of split(path)) {
      reached += `/${part}`;
      if (!this.exists(reached) || this.stat(reached).type !== 'directory') this.mkdir(reached);
    }
  }

  unlink(path) {
    const place = this.#existing(path);
    if (place.node.type !== 'file') throw new FsError('EISDIR', path);
    this.#delete(place);
  }

  rmdir(path) {
    const place = this.#directory(path);
    if (place.node.children.size > 0) throw new FsError('ENOTEMPTY', path);
    this.#delete(place);
  }

  /** Replaces a file with a file, or an empty directory with a directory. */
  rename(from, to) {
    const source = this.#existing(from);
    const target = this.#resolver.locate(to);
    if (source.node === target.node) return;
    if (!source.parent) throw new FsError('EBUSY', from);
    if (within(target.path, source.path)) throw new FsError('EINVAL', to);
    this.guard.checkMove(source.path);
    this.guard.checkChange(target.path);
    if (target.node && source.node.type === 'directory') this.rmdir(to);
    else if (target.node) this.unlink(to);
    source.parent.children.delete(source.name);
    target.parent.children.set(target.name, source.node);
    if (source.node.type === 'directory') this.#resolver.forget(source.path);
    this.#watchers.emit('delete', source.path);
    this.#watchers.emit('create', target.path);
  }

  protect(path) {
    this.guard.protected.add(this.#directory(path).path);
  }

  watch(path, listener) {
    return this.#watchers.add(this.#directory(path).path, listener);
  }

  #existing(path) {
    const place = this.#resolver.locate(path);
    if (!place.node) throw new FsError('ENOENT', path);
    return place;
  }

  #directory(path) {
    const place = this.#existing(path);
    if (place.node.type !== 'directory') throw new FsError('ENOTDIR', path);
    return place;
  }

  #create(place, node) {
    if (place.node) throw new FsError('EEXIST', place.path);
    this.guard.checkChange(place.path);
    this.guard.charge(node.size, place.path);
    place.parent.children.set(place.name, node);
    this.#watchers.emit('create', place.path);
  }

  #delete(place) {
    if (!place.parent) throw new FsError('EBUSY', place.path);
    this.guard.checkChange(place.path);
    this.guard.charge(-place.node.size, place.path);
    place.parent.children.delete(place.name);
    if (place.node.type === 'directory') this.#resolver.forget(place.path);
    this.#watchers.emit('delete', place.path);
  }
}

module.exports = { Volume };
