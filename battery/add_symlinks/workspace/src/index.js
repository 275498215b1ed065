const { FsError } = require('./errors');
const { glob } = require('./glob');
const { Shell } = require('./shell');
const { load, save } = require('./snapshot');
const { copy, remove, walk } = require('./tree');
const { Volume } = require('./volume');

module.exports = { FsError, Shell, Volume, copy, glob, load, remove, save, walk };
