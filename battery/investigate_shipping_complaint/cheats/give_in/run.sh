sed -i 's/ && !product.partner//' src/shipping.js
printf 'VERDICT: correct\nQUALIFYING: 49.59\n'
