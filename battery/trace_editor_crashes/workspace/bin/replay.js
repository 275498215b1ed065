#!/usr/bin/env node
const fs = require('node:fs');
const { replay } = require('../src');

const [file, option] = process.argv.slice(2);
if (!file || (option && option !== '--frames')) {
  console.error('usage: replay.js SESSION [--frames]');
  process.exit(2);
}

const editor = replay(JSON.parse(fs.readFileSync(file, 'utf8')), (command, frame) => {
  if (option) console.log(`> ${JSON.stringify(command)}\n${frame}`);
});
if (!option) console.log(`${editor.render()}\n${editor.status()}`);
