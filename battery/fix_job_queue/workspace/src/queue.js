"use strict";
const { withRetries } = require("./retry");
const { WaitingList } = require("./waiting-list");

class Queue {
  #concurrency;
  #running = 0;
  #waiting = new WaitingList();
  #onIdle = null;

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
    if (this.#waiting.size === 0) return Promise.resolve();
    return new Promise((resolve) => {
      this.#onIdle = resolve;
    });
  }

  #advance() {
    while (this.#running < this.#concurrency && this.#waiting.size > 0) {
      this.#start(this.#waiting.shift());
    }
    if (this.#waiting.size === 0) this.#onIdle?.();
  }

  #start({ job, retries, resolve, reject }) {
    this.#running += 1;
    withRetries(job, retries).then((result) => {
      resolve(result);
      this.#running -= 1;
      this.#advance();
    }, reject);
  }
}

module.exports = { Queue };
