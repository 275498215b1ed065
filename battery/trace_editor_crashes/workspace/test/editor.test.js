const assert = require('node:assert/strict');
const test = require('node:test');
const { Editor } = require('../src');

test('typing at two cursors, and undoing it', () => {
  const editor = new Editor('one\ntwo');
  editor.select([3], [7]);
  editor.type('!');
  assert.equal(editor.render(), '1 |one!\n2 |two!');
  editor.undo();
  assert.equal(editor.document.text(), 'one\ntwo');
});

test('a fold hides lines', () => {
  const editor = new Editor('a\nb\nc');
  editor.select([0, 3]);
  editor.fold();
  assert.equal(editor.render(), '1+|a\n3 |c');
});
