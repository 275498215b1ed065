const { clamp, lerp } = require('./maths');

const PLAIN = ['#1b6ca8', '#d1495b', '#3c8d5a', '#edae49', '#6b4e9b'];

function toHex(channels) {
  const bytes = channels.map((channel) => Math.round(channel).toString(16).padStart(2, '0'));
  return `#${bytes.join('')}`;
}

function fromHex(colour) {
  return colour.match(/\w\w/g).map((byte) => parseInt(byte, 16));
}

function blend(from, to, share) {
  const target = fromHex(to);
  return toHex(fromHex(from).map((channel, index) => lerp(channel, target[index], share)));
}

function fromHue(hue, saturation, lightness) {
  const reach = saturation * Math.min(lightness, 1 - lightness);
  return [0, 8, 4].map((offset) => {
    const sector = (offset + hue / 30) % 12;
    return 255 * (lightness - reach * clamp(Math.min(sector - 3, 9 - sector), -1, 1));
  });
}

function luminance(colour) {
  const [red, green, blue] = fromHex(colour);
  return (0.2126 * red + 0.7152 * green + 0.0722 * blue) / 255;
}

function legible(colour) {
  return luminance(colour) > 0.6 ? legible(blend(colour, '#000000', 0.1)) : colour;
}

function plainPalette(index) {
  return PLAIN[index % PLAIN.length];
}

function rampPalette(index, count) {
  return blend('#0b3954', '#87bfd8', index / Math.max(1, count - 1));
}

function wheelPalette(index, count) {
  return legible(toHex(fromHue((360 * index) / count, 0.7, 0.5)));
}

const PALETTES = { plain: plainPalette, ramp: rampPalette, wheel: wheelPalette };

function seriesColours({ palette, series }, flags) {
  const pick = PALETTES[palette ?? (flags.wheelColours ? 'wheel' : 'plain')];
  return series.map((_, index) => pick(index, series.length));
}

module.exports = { blend, seriesColours };
