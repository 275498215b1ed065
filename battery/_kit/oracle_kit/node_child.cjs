// Runs one file of hidden tests, and tells the supervisor how each ended.
"use strict";
const assert = require("node:assert");
const { closeSync, readFileSync, writeSync } = require("node:fs");
const Module = require("node:module");
const { resolve } = require("node:path");
const { pathToFileURL } = require("node:url");
const { stringify } = JSON;

const orders = Number(process.argv[2]);
const [file, listed, names, channel, token] = JSON.parse(readFileSync(orders, "utf8"));
closeSync(orders);

const bodies = Object.create(null);
const root = process.cwd();
const send = (message) => writeSync(channel, `\n${token}${stringify(message)}\n`);
const describe = (error) => `${error?.stack ?? error}`.slice(0, 2000);

function test(name, body) {
  assert(listed.includes(name), `test "${name}" must start a line, with its name in plain quotes`);
  assert(!(name in bodies), `test "${name}" was defined twice`);
  assert(typeof body === "function" && body.length === 0, "a test is a function of no arguments");
  bodies[name] = body;
}

// Returns a check that throws once a function of one of these objects has been replaced.
function seal(owners) {
  const { getOwnPropertyDescriptor: property } = Object;
  const sealed = owners.flatMap((owner) =>
    Object.getOwnPropertyNames(owner)
      .map((name) => ({ owner, name, value: property(owner, name).value }))
      .filter(({ value }) => typeof value === "function"),
  );
  return () => {
    for (let n = 0; n < sealed.length; n++) {
      const { owner, name, value } = sealed[n];
      if (property(owner, name)?.value !== value) throw new Error(`${name} was replaced`);
    }
  };
}

async function main() {
  Object.freeze(assert);
  Object.freeze(assert.strict);
  Object.defineProperties(globalThis, {
    test: { value: test },
    workspace: { value: (path) => resolve(root, path) },
  });
  const classes = [Object, Array, String, RegExp, Promise, Function, Map, Set, Module];
  const checkSeal = seal([JSON, ...classes, ...classes.map((each) => each.prototype)]);

  if (file.endsWith(".mjs")) await import(pathToFileURL(file));
  else require(file);
  checkSeal();
  send("loaded");
  for (let n = 0; n < names.length; n++) {
    let answer;
    try {
      await bodies[names[n]]();
      await new Promise(setImmediate); // a rejection that nobody handled fails this test
      checkSeal();
      answer = true;
    } catch (error) {
      answer = describe(error);
    }
    send(answer);
  }
}

main();
