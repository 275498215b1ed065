"use strict";

const FACTORS = { kb: 1e3, mb: 1e6, kib: 2 ** 10, mib: 2 ** 20 };

function toBytes(text) {
  const [, number, unit] = /^(\d+)(\w+)$/.exec(text);
  return Number(number) * FACTORS[unit];
}

module.exports = { toBytes };
