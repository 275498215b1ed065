const assert = require('node:assert/strict');
const test = require('node:test');
const { Shell, Volume, glob, load, save } = require('../src');
const { populate, track } = require('../src/sync');

test('files survive a snapshot', () => {
  const volume = new Volume({ quota: 10 });
  populate(volume, '/a', { b: { 'c.txt': 'hello' } });
  const again = load(save(volume));
  assert.deepEqual(glob(again, '/**/*.txt'), ['/a/b/c.txt']);
  assert.throws(() => again.writeFile('/big', 'sixsix'), { code: 'ENOSPC' });
});

test('the shell moves files', () => {
  const shell = new Shell(new Volume());
  const effects = track(shell.volume, () => {
    for (const line of ['mkdir a', 'echo hi > x', 'mv x a', 'cd a']) shell.run(line);
  });
  assert.deepEqual(effects, { '/a': 'create', '/a/x': 'create' });
  assert.equal(shell.run('cat ../a/*'), 'hi\n');
});
