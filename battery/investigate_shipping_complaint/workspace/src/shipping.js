"use strict";

const FEE = 490;
const FREE_FROM = 5000;

function shippingFor(lines) {
  const own = lines.filter(({ product }) => product.category !== "vouchers" && !product.partner);
  if (own.length === 0) return 0;
  return own.reduce((sum, line) => sum + line.cents, 0) < FREE_FROM ? FEE : 0;
}

module.exports = { shippingFor };
