const { Editor } = require('./editor');

const COMMANDS = new Set([
  'backspace', 'bookmark', 'find', 'fold', 'indent', 'move', 'newline',
  'redo', 'replaceAll', 'select', 'type', 'undo', 'unfold',
]);

/** Runs a recorded session, drawing after each command as the real editor does. */
function replay({ text, commands }, onFrame = () => {}) {
  const editor = new Editor(text);
  onFrame(['open'], editor.render());
  for (const [name, ...args] of commands) {
    if (!COMMANDS.has(name)) throw new Error(`no command ${name}`);
    editor[name](...args);
    onFrame([name, ...args], editor.render());
  }
  return editor;
}

module.exports = { replay };
