/** Offsets that follow the text as it changes. */
class Markers {
  #all = new Set();

  add(offset) {
    const marker = { offset, release: () => this.#all.delete(marker) };
    this.#all.add(marker);
    return marker;
  }

  update({ from, removed, inserted }) {
    for (const marker of this.#all) {
      if (marker.offset <= from) continue;
      marker.offset = Math.max(from, marker.offset + inserted.length - removed.length);
    }
  }
}

module.exports = { Markers };
