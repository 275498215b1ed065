const { Document } = require('./document');
const { Editor } = require('./editor');
const { replay } = require('./session');

module.exports = { Document, Editor, replay };
