"use strict";
const http = require("node:http");
const { loadConfig } = require("./config");
const { bodyLimit } = require("./limits");
const { findRoute } = require("./routes");

const config = loadConfig(process.env);

function statusFor({ method, url, headers }) {
  const route = findRoute(method, url);
  if (!route) return 404;
  if (headers["content-length"] === undefined) return 411;
  const limit = bodyLimit(config, route, headers["x-tenant"]);
  return Number(headers["content-length"]) > limit ? 413 : 202;
}

http
  .createServer((request, response) => response.writeHead(statusFor(request)).end())
  .listen(process.env.PORT);
