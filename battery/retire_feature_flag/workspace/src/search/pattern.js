"use strict";

/** Matches a text that holds all the terms, in any order. */
function toPattern(terms) {
  return new RegExp(terms.map((term) => `(?=.*${term})`).join(""), "s");
}

module.exports = { toPattern };
