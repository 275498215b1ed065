"use strict";
const defaults = require("../flags.json");

function createFlags(overrides) {
  const values = { ...defaults, ...overrides };
  return {
    isOn: (name) => values[name] === true,
    isOff: (name) => values[name] !== true,
  };
}

module.exports = { createFlags };
