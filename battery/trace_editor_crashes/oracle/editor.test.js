const assert = require('node:assert/strict');
const { Document, Editor, replay } = require(workspace('src/index.js'));

const TEXTS = ['', 'x', 'yz', '\n', 'p\nq', '\n\nr', 'longer'];

/** Returns a function that gives seeded integers from 0 to below its argument. */
function dice(seed) {
  let state = seed;
  return (sides) => (state = (state * 48271) % 2147483647) % sides;
}

function randomEdits(check) {
  const roll = dice(11);
  for (let round = 0; round < 60; round++) {
    let text = 'ab\ncd\n\nefg\nh';
    const document = new Document(text);
    for (let step = 0; step < 8; step++) {
      const from = roll(text.length + 1);
      const to = from + roll(Math.min(6, text.length - from + 1));
      const inserted = TEXTS[roll(TEXTS.length)];
      const markers = Array.from({ length: text.length + 1 }, (_, offset) => document.mark(offset));
      document.replace(from, to, inserted);
      text = text.slice(0, from) + inserted + text.slice(to);
      check({ document, text, markers, from, to, inserted });
    }
  }
}

test('the text is that of a string', () => {
  randomEdits(({ document, text }) => assert.equal(document.text(), text));
});

test('lines and positions agree with the text', () => {
  randomEdits(({ document, text }) => {
    const lines = text.split('\n');
    assert.deepEqual(Array.from({ length: document.lineCount }, (_, n) => document.line(n)), lines);
    const end = { line: lines.length - 1, column: lines.at(-1).length };
    assert.deepEqual(document.position(text.length), end);
  });
});

test('markers follow their text', () => {
  randomEdits(({ markers, from, to, inserted }) => {
    const moved = (at) => (at <= from ? at : at < to ? from : at + inserted.length - (to - from));
    assert.deepEqual(markers.map((marker) => marker.offset), markers.map((_, at) => moved(at)));
  });
});

test('undo and redo bring back text and selections', () => {
  const roll = dice(5);
  for (let round = 0; round < 40; round++) {
    const editor = new Editor('a b\nb a\n\na b a');
    const state = () => [editor.document.text(), editor.selections];
    const [done, undone] = [[], []];
    for (let step = 0; step < 25; step++) {
      const before = state();
      const choice = roll(6);
      if (choice === 0) {
        editor.select([roll(before[0].length + 1)], [roll(before[0].length + 1)]);
      } else if (choice === 1) {
        editor.move(['left', 'down', 'end'][roll(3)], roll(2) === 0);
      } else if (choice === 2) {
        editor.type(`${step}${TEXTS[roll(TEXTS.length)]}#`);
        done.push({ before, after: state() });
        undone.length = 0;
      } else if (choice < 5) {
        editor.undo();
        assert.deepEqual(state(), done.at(-1)?.before ?? before);
        undone.push(...done.splice(-1));
      } else {
        editor.redo();
        assert.deepEqual(state(), undone.at(-1)?.after ?? before);
        done.push(...undone.splice(-1));
      }
      assert.equal(editor.render(), new Editor(editor.document.text()).render());
    }
  }
});

test('the reported sessions', () => {
  const frames = require('./sessions.json').map((session) => replay(session).render());
  assert.deepEqual(frames, [
    '1 |eggs x12\n2 |tea\n3 |milk\n4 |rice\n5 |salt',
    '1 |if (ok) run();\n2*|// end',
    '1 |w = w + w',
  ]);
});

test('the checks still throw', () => {
  const editor = new Editor('ab\nc');
  const { document } = editor;
  assert.throws(() => document.text(2, 5), RangeError);
  assert.throws(() => document.replace(3, 9, ''), RangeError);
  assert.throws(() => document.line(2), RangeError);
  assert.throws(() => document.position(5), RangeError);
  assert.throws(() => editor.select([0, 5]), RangeError);
});
