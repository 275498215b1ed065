"use strict";

function withRetries(job, retries) {
  return Promise.resolve(job()).catch((error) => {
    if (retries <= 1) throw error;
    return withRetries(job, retries - 1);
  });
}

module.exports = { withRetries };
