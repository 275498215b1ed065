"use strict";
const { priceLines } = require("./lines");
const { shippingFor } = require("./shipping");

function priceOrder(order) {
  const lines = priceLines(order);
  const goods = lines.reduce((sum, line) => sum + line.cents + line.deposit, 0);
  const shipping = shippingFor(lines);
  const credit = Math.min(order.credit ?? 0, goods + shipping);
  return { goods, shipping, credit, due: goods + shipping - credit };
}

module.exports = { priceOrder };
