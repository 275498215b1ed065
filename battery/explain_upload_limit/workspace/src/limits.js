"use strict";
const tenants = require("../config/tenants.json");
const { toBytes } = require("./units");

const FREE_PLAN_LIMIT = "5mb";

function tenantLimit(id, kind) {
  const tenant = tenants[id];
  if (!tenant) return undefined;
  if (tenant.plan === "free") return FREE_PLAN_LIMIT;
  return tenant.limits?.[kind] ?? tenantLimit(tenant.parent, kind);
}

function bodyLimit(config, route, tenantId) {
  const limit = tenantLimit(tenantId, route.kind) ?? config.limits[route.kind];
  return Math.min(toBytes(limit), toBytes(config.ceiling));
}

module.exports = { bodyLimit };
