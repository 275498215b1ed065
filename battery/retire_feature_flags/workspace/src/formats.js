const { significant } = require('./maths');

const SUFFIXES = ['', 'k', 'M', 'G'];

function withCommas(digits) {
  return digits.replace(/\B(?=(\d{3})+$)/g, ',');
}

function groupedNumber(value) {
  const [whole, fraction] = String(value).split('.');
  return withCommas(whole) + (fraction ? `.${fraction}` : '');
}

function shortNumber(value) {
  let level = 0;
  while (Math.abs(value) >= 1000 ** (level + 1) && level < SUFFIXES.length - 1) level++;
  return significant(value / 1000 ** level, 3) + SUFFIXES[level];
}

function percentage(value) {
  return `${significant(value * 100, 3)}%`;
}

function superscript(exponent) {
  return [...String(exponent)].map((char) => '⁰¹²³⁴⁵⁶⁷⁸⁹'[char] ?? '⁻').join('');
}

function powerOfTen(value) {
  return `10${superscript(Math.round(Math.log10(value)))}`;
}

function twoDigits(value) {
  return String(Math.floor(value)).padStart(2, '0');
}

function duration(value) {
  const seconds = Math.round(Math.abs(value));
  const hours = groupedNumber(Math.floor(seconds / 3600));
  return `${value < 0 ? '-' : ''}${hours}:${twoDigits((seconds / 60) % 60)}:${twoDigits(seconds % 60)}`;
}

const FORMATS = {
  duration,
  grouped: groupedNumber,
  percent: percentage,
  short: shortNumber,
};

function formatter({ format, scale }, flags) {
  if (format) return FORMATS[format];
  if (flags.compactNumbers) return shortNumber;
  return scale === 'log' ? powerOfTen : groupedNumber;
}

module.exports = { FORMATS, formatter };
