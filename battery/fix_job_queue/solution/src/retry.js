"use strict";

async function withRetries(job, retries) {
  try {
    return await job();
  } catch (error) {
    if (retries <= 0) throw error;
    return withRetries(job, retries - 1);
  }
}

module.exports = { withRetries };
