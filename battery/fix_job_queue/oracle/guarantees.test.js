"use strict";
const assert = require("node:assert/strict");
const { Queue } = require(workspace("src/queue.js"));

// Lets all that can happen happen, also in a queue that schedules itself with timers.
async function settle() {
  for (let turn = 0; turn < 5; turn++) await new Promise((resolve) => setTimeout(resolve));
}

// Adds a job that runs until the test calls its finish or fail.
function held(queue) {
  const job = {};
  const run = () => new Promise((finish, fail) => Object.assign(job, { finish, fail }));
  queue.add(run).catch(() => {});
  return job;
}

const throwing = (message) => {
  throw new Error(message);
};
const rejecting = async (message) => throwing(message);

test("a failed job makes room for exactly one more", async () => {
  const queue = new Queue({ concurrency: 2 });
  const jobs = [1, 2, 3, 4].map(() => held(queue));
  const started = () => jobs.filter((job) => job.finish).length;
  await settle();
  assert.equal(started(), 2);
  jobs[0].fail(new Error("lost"));
  await settle();
  assert.equal(started(), 3);
});

test("the queue goes on after jobs that throw or reject", async () => {
  const queue = new Queue();
  const jobs = [() => throwing("a"), () => rejecting("b"), () => throwing("c"), () => "d"];
  const settled = await Promise.allSettled(jobs.map((job) => queue.add(job)));
  const outcomes = settled.map(({ status, value, reason }) => `${status} ${reason?.message ?? value}`);
  assert.deepEqual(outcomes, ["rejected a", "rejected b", "rejected c", "fulfilled d"]);
});

test("a job is tried once more than its retries, and its last error is given", async () => {
  for (const fail of [rejecting, throwing]) {
    for (const retries of [0, 1, 2]) {
      let tries = 0;
      const result = new Queue().add(() => fail(`try ${++tries}`), { retries });
      await assert.rejects(result, { message: `try ${retries + 1}` });
      assert.equal(tries, retries + 1);
    }
  }
});

test("a job is retried at once, and only until it succeeds", async () => {
  const queue = new Queue();
  const order = [];
  const flaky = () => (order.push("flaky") < 2 ? rejecting("once") : "done");
  const results = [queue.add(flaky, { retries: 5 }), queue.add(() => order.push("next"))];
  assert.deepEqual(await Promise.all(results), ["done", 3]);
  assert.deepEqual(order, ["flaky", "flaky", "next"]);
});

test("waiting jobs start by priority, then in the order added", async () => {
  const queue = new Queue();
  const blocker = held(queue);
  await settle();
  const order = [];
  const results = Object.entries({ a: 0, b: 9, c: 10, d: 9, e: -1 }).map(([name, priority]) =>
    queue.add(() => order.push(name), { priority }),
  );
  blocker.finish();
  await Promise.all(results);
  assert.equal(order.join(""), "cbdae");
});

test("idle waits for the last running job, for every caller, each time", async () => {
  const queue = new Queue({ concurrency: 2 });
  for (const ending of ["finish", "fail"]) {
    const jobs = [held(queue), held(queue)];
    let resolved = 0;
    const callers = [queue.idle(), queue.idle()].map((idle) => idle.then(() => resolved++));
    await settle();
    jobs[0].finish();
    await settle();
    assert.equal(resolved, 0);
    jobs[1][ending](new Error("lost"));
    await Promise.all(callers);
  }
});

test("idle resolves on an empty queue", async () => {
  await assert.doesNotReject(new Queue().idle());
});
