const ENTITIES = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' };

function escapeXml(text) {
  return String(text).replace(/[&<>"]/g, (char) => ENTITIES[char]);
}

function pixels(value) {
  return Math.round(value * 10) / 10;
}

function element(name, attributes, content = '') {
  const written = Object.entries(attributes).map(
    ([key, value]) => ` ${key}="${typeof value === 'number' ? pixels(value) : escapeXml(value)}"`,
  );
  return `<${name}${written.join('')}${content ? `>${content}</${name}>` : '/>'}`;
}

function label(text, x, y, anchor) {
  return element('text', { x, y, 'text-anchor': anchor }, escapeXml(text));
}

function shifted(x, y, content) {
  return element('g', { transform: `translate(${pixels(x)} ${pixels(y)})` }, content);
}

function lineTo([x, y]) {
  return `L${pixels(x)} ${pixels(y)}`;
}

function moveTo([x, y]) {
  return `M${pixels(x)} ${pixels(y)}`;
}

function cubicTo(...points) {
  return `C${points.flat().map(pixels).join(' ')}`;
}

module.exports = { cubicTo, element, escapeXml, label, lineTo, moveTo, shifted };
