export class Column {
  cards = [];

  constructor(name) {
    this.name = name;
  }

  find(id) {
    return this.cards.find((card) => card.id === id);
  }

  insert(card, index = this.cards.length) {
    this.cards.splice(index, 0, card);
  }

  take(id) {
    return this.cards.splice(this.cards.indexOf(this.find(id)), 1)[0];
  }

  toJSON() {
    return this.cards.map(({ id, title, tags }) => ({ id, title, tags: [...tags] }));
  }
}
