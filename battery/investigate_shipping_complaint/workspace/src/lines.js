"use strict";
const coupons = require("../data/coupons.json");
const products = require("../data/products.json");

const BULK_QUANTITY = 6;
const BULK_PERCENT = 5;

const less = (cents, percent) => cents - Math.floor((cents * percent) / 100);

function priceLines(order) {
  const coupon = coupons[order.coupon];
  return Object.entries(order.items).map(([code, quantity]) => {
    const product = products[code];
    let cents = product.cents * quantity;
    if (quantity >= BULK_QUANTITY) cents = less(cents, BULK_PERCENT);
    if (coupon?.category === product.category) cents = less(cents, coupon.percent);
    return { product, cents, deposit: (product.deposit ?? 0) * quantity };
  });
}

module.exports = { priceLines };
