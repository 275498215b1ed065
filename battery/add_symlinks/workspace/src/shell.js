const { FsError } = require('./errors');
const { glob } = require('./glob');
const { basename, join, normalize } = require('./paths');
const { copy, remove, totalSize, walk } = require('./tree');

const WORD = /"([^"]*)"|(>>?)|([^\s">]+)/g;

function parse(line) {
  const words = [];
  let redirect = null;
  for (const [, quoted, arrow, bare] of line.matchAll(WORD)) {
    if (arrow) redirect = { append: arrow === '>>' };
    else if (redirect) redirect.path = quoted ?? bare;
    else words.push({ text: quoted ?? bare, quoted: quoted !== undefined });
  }
  if (redirect && !redirect.path) throw new FsError('EINVAL', line);
  return { words, redirect };
}

function lines(items) {
  return items.map((item) => `${item}\n`).join('');
}

/** cp and mv put their sources inside the last path if that is a directory. */
function transfer(volume, paths, action) {
  const to = paths.at(-1);
  const inside = volume.exists(to) && volume.stat(to).type === 'directory';
  if (!inside && paths.length !== 2) throw new FsError('ENOTDIR', to);
  for (const from of paths.slice(0, -1)) action(from, inside ? join(to, basename(from)) : to);
}

const COMMANDS = {
  cat: (volume, paths) => paths.map((path) => volume.readFile(path)).join(''),
  cp: (volume, paths) => transfer(volume, paths, (from, to) => copy(volume, from, to)),
  du: (volume, paths) => lines(paths.map((path) => `${totalSize(walk(volume, path))} ${path}`)),
  find: (volume, paths) => lines(paths.flatMap((path) => walk(volume, path)).map((e) => e.path)),
  ls: (volume, paths) => lines(paths.flatMap((path) => volume.readdir(path))),
  mkdir: (volume, paths) => paths.forEach((path) => volume.mkdir(path, { recursive: true })),
  mv: (volume, paths) => transfer(volume, paths, (from, to) => volume.rename(from, to)),
  rm: (volume, paths) => paths.forEach((path) => remove(volume, path)),
  touch: (volume, paths) => paths.forEach((path) => volume.appendFile(path, '')),
};

class Shell {
  cwd = '/';

  constructor(volume) {
    this.volume = volume;
  }

  /** Runs one line, and returns what it prints. */
  run(line) {
    const { words, redirect } = parse(line);
    if (words.length === 0) return '';
    const output = this.#perform(words[0].text, words.slice(1)) ?? '';
    if (!redirect) return output;
    const path = this.#absolute(redirect.path);
    if (redirect.append) this.volume.appendFile(path, output);
    else this.volume.writeFile(path, output);
    return '';
  }

  #perform(name, words) {
    if (name === 'echo') return lines([words.map((word) => word.text).join(' ')]);
    if (name === 'pwd') return lines([this.cwd]);
    const paths = words.length > 0 ? words.flatMap((word) => this.#expand(word)) : [this.cwd];
    if (name === 'cd') return this.#enter(paths[0]);
    if (!Object.hasOwn(COMMANDS, name)) throw new FsError('EINVAL', name);
    return COMMANDS[name](this.volume, paths);
  }

  #enter(path) {
    if (this.volume.stat(path).type !== 'directory') throw new FsError('ENOTDIR', path);
    this.cwd = path;
  }

  #absolute(path) {
    return path.startsWith('/') ? normalize(path) : join(this.cwd, path);
  }

  #expand({ text, quoted }) {
    const path = this.#absolute(text);
    const matches = quoted || !/[*?]/.test(text) ? [] : glob(this.volume, path);
    return matches.length > 0 ? matches : [path];
  }
}

module.exports = { Shell };
