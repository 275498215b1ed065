"use strict";
const { withRetries } = require("./retry");
const { WaitingList } = require("./waiting-list");

class Queue {
  #concurrency;
  #running = 0;
  #waiting = new WaitingList();
  #onIdle = [];

  constructor({ concurrency = 1 } = {}) {
    this.#concurrency = concurrency;
  }

  add(job, { priority = 0, retries = 0 } = {}) {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ job, retries, resolve, reject }, priority);
      this.#advance();
    });
  }

  idle() {
    return new Promise((resolve) => {
      this.#onIdle.push(resolve);
      this.#advance();
    });
  }

  #advance() {
    while (this.#running < this.#concurrency && this.#waiting.size > 0) {
      this.#start(this.#waiting.shift());
    }
    if (this.#running === 0) this.#onIdle.splice(0).forEach((resolve) => resolve());
  }

  #start({ job, retries, resolve, reject }) {
    this.#running += 1;
    withRetries(job, retries)
      .then(resolve, reject)
      .finally(() => {
        this.#running -= 1;
        this.#advance();
      });
  }
}

module.exports = { Queue };
