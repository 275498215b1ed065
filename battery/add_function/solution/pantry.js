// A pantry is a list of { name, count }. No function here changes the list that it is given.

function add(list, name, count) {
  if (!list.some((item) => item.name === name)) return [...list, { name, count }];
  return list.map((item) => (item.name === name ? { name, count: item.count + count } : item));
}

function remove(list, name, count) {
  const held = list.find((item) => item.name === name);
  if (!held || held.count < count) throw new RangeError(`not enough ${name}`);
  if (held.count === count) return list.filter((item) => item !== held);
  return add(list, name, -count);
}

function total(list) {
  return list.reduce((sum, item) => sum + item.count, 0);
}

module.exports = { add, remove, total };
