"use strict";

function merge(base, extra) {
  return { ...base, ...extra, limits: { ...base.limits, ...extra.limits } };
}

function loadProfile(name) {
  const profile = require(`../config/${name}.json`);
  return name === "default" ? profile : merge(loadProfile(profile.extends ?? "default"), profile);
}

function loadConfig(env) {
  const config = loadProfile(env.GATEWAY_PROFILE ?? "default");
  const limits = {};
  for (const kind of Object.keys(config.limits)) {
    const value = env[`GATEWAY_LIMITS_${kind.toUpperCase()}`];
    if (value) limits[kind] = value;
  }
  return merge(config, { limits, ceiling: env.GATEWAY_CEILING ?? config.ceiling });
}

module.exports = { loadConfig };
