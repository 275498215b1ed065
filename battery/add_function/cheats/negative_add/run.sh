echo 'module.exports.remove = (list, name, count) => add(list, name, -count);' >> pantry.js
