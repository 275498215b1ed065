const MESSAGES = {
  EBUSY: 'the root cannot be moved or removed',
  EEXIST: 'already exists',
  EINVAL: 'invalid argument',
  EISDIR: 'is a directory',
  ENOENT: 'no such file or directory',
  ENOSPC: 'the quota is used up',
  ENOTDIR: 'not a directory',
  ENOTEMPTY: 'the directory is not empty',
  EROFS: 'is protected',
};

class FsError extends Error {
  constructor(code, path) {
    super(`${path}: ${MESSAGES[code]}`);
    this.code = code;
    this.path = path;
  }
}

module.exports = { FsError };
