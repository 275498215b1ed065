const assert = require('node:assert/strict');
const { Shell, Volume, copy, glob, load, remove, save, walk } = require(workspace('src/index.js'));

function sample(options) {
  const v = new Volume(options);
  v.mkdir('/a/b', { recursive: true });
  v.mkdir('/c');
  v.writeFile('/a/b/f', 'deep');
  v.writeFile('/a/g', 'in a');
  v.writeFile('/g', 'top');
  v.symlink('/a/b', '/l');
  return v;
}

const fails = (code, action) => assert.throws(action, { code });
const listing = (v, path) => walk(v, path).map((entry) => `${entry.type} ${entry.path}`);

test('the new methods', () => {
  const v = sample();
  v.symlink('./b//f', '/a/rel');
  assert.equal(v.readlink('/a/rel'), './b//f');
  assert.deepEqual(v.lstat('/a/rel'), { type: 'link', size: 6 });
  assert.deepEqual(v.stat('/a/rel'), { type: 'file', size: 4 });
  assert.deepEqual(v.lstat('/l/f'), { type: 'file', size: 4 });
  assert.deepEqual(v.readdir('/l'), ['f']);
  assert.equal(v.realpath('/a/rel'), '/a/b/f');
  fails('EINVAL', () => v.readlink('/g'));
  fails('ENOENT', () => v.realpath('/l/none'));
  fails('EEXIST', () => v.symlink('/g', '/l'));
  fails('ENOTDIR', () => v.readFile('/a/rel/x'));
});

test('dot-dot is the real parent', () => {
  const v = sample();
  v.symlink('../g', '/l/up');
  v.symlink('../l/../g', '/c/round');
  v.symlink('../../..', '/c/root');
  for (const path of ['/l/../g', '/l/up', '/c/round']) assert.equal(v.readFile(path), 'in a');
  assert.equal(v.realpath('/c/root'), '/');
  v.mkdir('/l/../new/er', { recursive: true });
  assert.equal(v.exists('/a/new/er'), true);
  assert.deepEqual(listing(v, '/l/../new'), ['directory /l/../new', 'directory /l/../new/er']);
  assert.deepEqual(glob(v, '/l/../n*'), ['/l/../new']);
  copy(v, '/l/../g', '/l/../h');
  remove(v, '/l/../g');
  assert.deepEqual([v.readFile('/a/h'), v.exists('/a/g'), v.exists('/g')], ['in a', false, true]);
});

test('forty links and no more', () => {
  const v = sample();
  for (let n = 1; n <= 41; n++) v.symlink(n === 1 ? '/g' : `n${n - 1}`, `/c/n${n}`);
  assert.equal(v.readFile('/c/n40'), 'top');
  fails('ELOOP', () => v.readFile('/c/n41'));
  v.symlink('.', '/here');
  assert.equal(v.readFile('/here/here/here/g'), 'top');
  v.symlink('loop', '/loop');
  fails('ELOOP', () => v.writeFile('/loop', 'x'));
  fails('ELOOP', () => v.lstat('/loop/x'));
  assert.equal(v.exists('/loop'), false);
});

test('dangling links', () => {
  const v = sample();
  v.symlink('made', '/c/d');
  assert.equal(v.exists('/c/d'), false);
  fails('ENOENT', () => v.stat('/c/d'));
  fails('EEXIST', () => v.mkdir('/c/d'));
  fails('EEXIST', () => v.mkdir('/c/d', { recursive: true }));
  fails('EEXIST', () => v.symlink('/g', '/c/d'));
  fails('EEXIST', () => copy(v, '/g', '/c/d'));
  v.appendFile('/c/d', 'x');
  v.appendFile('/c/d', 'y');
  assert.deepEqual([v.readFile('/c/made'), v.readlink('/c/d')], ['xy', 'made']);
});

test('operations on the link itself', () => {
  const v = sample();
  v.mkdir('/l/sub', { recursive: true });
  fails('ENOTDIR', () => v.rmdir('/l'));
  fails('ENOTDIR', () => v.rename('/c', '/l'));
  v.rename('/l', '/c/m');
  assert.deepEqual(v.readdir('/c/m'), ['f', 'sub']);
  v.symlink('/g', '/k');
  v.rename('/g', '/k');
  assert.equal(v.lstat('/k').type, 'file');
  remove(v, '/c/m');
  assert.deepEqual([v.readdir('/c'), v.readFile('/a/b/f'), v.used], [[], 'deep', 11]);
});

test('nothing stale is remembered', () => {
  const v = sample();
  v.symlink('/l', '/m');
  v.readFile('/m/f');
  v.rename('/a', '/z');
  assert.equal(v.exists('/m/f'), false);
  v.unlink('/l');
  v.symlink('/z/b', '/l');
  assert.equal(v.readFile('/m/f'), 'deep');
  v.symlink('/c', '/next');
  v.rename('/next', '/l');
  v.writeFile('/m/f', 'other');
  assert.deepEqual([v.readFile('/z/b/f'), v.readFile('/c/f')], ['deep', 'other']);
});

test('links count towards the quota', () => {
  const v = sample({ quota: 20 });
  assert.equal(v.used, 15);
  fails('ENOSPC', () => v.symlink('sixsix', '/c/x'));
  v.symlink('abc', '/c/x');
  fails('ENOSPC', () => copy(v, '/c', '/d'));
  assert.deepEqual([v.used, v.exists('/d')], [18, false]);
  v.unlink('/c/x');
  assert.equal(v.used, 15);
});

test('protection holds through links', () => {
  const v = sample();
  v.symlink('/g', '/a/b/out');
  v.symlink('/a/b/new', '/c/in');
  v.symlink('/a', '/c/a');
  v.writeFile('/a/z', 'kept');
  v.protect('/l');
  fails('EROFS', () => v.writeFile('/a/b/f', ''));
  fails('EROFS', () => v.writeFile('/c/in', ''));
  fails('EROFS', () => v.symlink('/g', '/l/x'));
  fails('EROFS', () => v.unlink('/l/out'));
  v.symlink('/', '/c/root');
  fails('EROFS', () => v.rename('/c/root/a', '/moved'));
  fails('EROFS', () => remove(v, '/c/root/a'));
  assert.equal(v.readFile('/a/z'), 'kept');
  v.writeFile('/l/out', 'allowed');
  remove(v, '/c');
  v.unlink('/l');
  assert.equal(v.readFile('/g'), 'allowed');
});

test('a directory cannot go into itself through a link', () => {
  const v = sample();
  fails('EINVAL', () => v.rename('/a', '/l/x'));
  fails('EINVAL', () => copy(v, '/a', '/l/x'));
  assert.deepEqual(v.readdir('/a/b'), ['f']);
  copy(v, '/l', '/l/x');
  assert.equal(v.readlink('/a/b/x'), '/a/b');
});

test('watchers are told real paths', () => {
  const v = sample();
  const seen = [];
  v.watch('/l', ({ type, path }) => seen.push(`${type} ${path}`));
  v.writeFile('/l/f', 'x');
  v.symlink('/g', '/l/out');
  v.writeFile('/l/out', 'elsewhere');
  v.unlink('/l/out');
  assert.deepEqual(seen, ['change /a/b/f', 'create /a/b/out', 'delete /a/b/out']);
});

test('walk, copy and snapshots keep links', () => {
  const v = sample();
  v.symlink('..', '/c/up');
  v.symlink('nowhere', '/c/gone');
  copy(v, '/c', '/d');
  assert.deepEqual(listing(v, '/d'), ['directory /d', 'link /d/gone', 'link /d/up']);
  assert.deepEqual(listing(v, '/l'), ['link /l']);
  assert.deepEqual(listing(v, '/c/up/a/b'), ['directory /c/up/a/b', 'file /c/up/a/b/f']);
  const again = load(save(v));
  assert.deepEqual(listing(again, '/'), listing(v, '/'));
  assert.deepEqual([again.readlink('/d/up'), again.used], ['..', v.used]);
});

test('glob', () => {
  const v = sample();
  v.symlink('..', '/c/up');
  v.symlink('f', '/c/f');
  assert.deepEqual(glob(v, '/**/f'), ['/a/b/f', '/c/f']);
  assert.deepEqual(glob(v, '/*/f'), ['/c/f', '/l/f']);
  assert.deepEqual(glob(v, '/c/*/g'), ['/c/up/g']);
});

test('the shell still works', () => {
  const shell = new Shell(sample());
  for (const line of ['cd a/b', 'cd ..', 'cp g ../c', 'echo hi >> /c/g']) shell.run(line);
  assert.equal(shell.run('pwd') + shell.run('cat /c/*') + shell.run('ls /l'), '/a\nin ahi\nf\n');
});
