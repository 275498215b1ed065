"use strict";

function fold(text) {
  return text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
}

function words(text) {
  return fold(text).match(/[a-z0-9]+/g) ?? [];
}

function sentences(text) {
  return text.split(/(?<=[.!?])\s+/);
}

function truncate(text, width) {
  return text.length > width ? `${text.slice(0, width - 3)}...` : text;
}

function firstSentence(text) {
  return truncate(sentences(text)[0], 60);
}

function excerptAround(text, query) {
  const wanted = words(query);
  const all = sentences(text);
  return all.find((each) => words(each).some((word) => wanted.includes(word))) ?? all[0];
}

module.exports = { excerptAround, firstSentence, fold, words };
