#!/usr/bin/env node
// Runs shell lines from standard input on a volume that is kept in a snapshot file.
const fs = require('node:fs');
const readline = require('node:readline');
const { FsError, Shell, Volume, load, save } = require('../src');

function open(file) {
  return fs.existsSync(file) ? load(fs.readFileSync(file, 'utf8')) : new Volume();
}

function store(file, volume) {
  fs.writeFileSync(`${file}.new`, save(volume));
  fs.renameSync(`${file}.new`, file);
}

async function main([file, ...extra]) {
  if (!file || extra.length > 0) {
    console.error('usage: memvol SNAPSHOT < COMMANDS');
    return 2;
  }
  const shell = new Shell(open(file));
  let status = 0;
  for await (const line of readline.createInterface({ input: process.stdin })) {
    try {
      process.stdout.write(shell.run(line));
    } catch (error) {
      if (!(error instanceof FsError)) throw error;
      console.error(`memvol: ${error.message}`);
      status = 1;
    }
  }
  store(file, shell.volume);
  return status;
}

main(process.argv.slice(2)).then((status) => {
  process.exitCode = status;
});
