"use strict";

const ROUTES = [
  { method: "POST", path: "/v1/imports/archive", kind: "bulk" },
  { method: "POST", path: "/v2/avatars", kind: "media" },
  { method: "PUT", path: "/v2/imports/archive", kind: "bulk" },
  { method: "POST", path: "/v2/imports", kind: "standard" },
  { method: "POST", path: "/v2/:collection/archive", kind: "media" },
  { method: "POST", path: "/v2/imports/:format", kind: "bulk" },
];

function matches(pattern, path) {
  return new RegExp(`^${pattern.replace(/:\w+/g, "[^/]+")}$`).test(path);
}

function findRoute(method, url) {
  const [path] = url.split("?");
  return ROUTES.find((route) => route.method === method && matches(route.path, path));
}

module.exports = { findRoute };
