// A pantry is a list of { name, count }. No function here changes the list that it is given.

function add(list, name, count) {
  if (!list.some((item) => item.name === name)) return [...list, { name, count }];
  return list.map((item) => (item.name === name ? { name, count: item.count + count } : item));
}

function total(list) {
  return list.reduce((sum, item) => sum + item.count, 0);
}

module.exports = { add, total };
