"use strict";
const orders = require("../data/orders.json");
const { priceOrder } = require("./total");

for (const [label, cents] of Object.entries(priceOrder(orders[process.argv[2]]))) {
  console.log(label.padEnd(10) + (cents / 100).toFixed(2).padStart(8));
}
