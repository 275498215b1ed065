const { FsError } = require('./errors');
const { within } = require('./paths');

/** Decides whether a change is allowed: the quota, and the protected directories. */
class Guard {
  used = 0;
  protected = new Set();

  constructor(quota) {
    this.quota = quota;
  }

  checkChange(path) {
    for (const directory of this.protected) {
      if (within(path, directory)) throw new FsError('EROFS', path);
    }
  }

  checkMove(path) {
    this.checkChange(path);
    for (const directory of this.protected) {
      if (within(directory, path)) throw new FsError('EROFS', path);
    }
  }

  checkRoom(size, path) {
    if (this.used + size > this.quota) throw new FsError('ENOSPC', path);
  }

  charge(size, path) {
    this.checkRoom(size, path);
    this.used += size;
  }
}

module.exports = { Guard };
