echo 'order_total = calc' >> shop/prices.py
sed -i 's/\bcalc\b/order_total/g' README.md shop/checkout.py shop/sales.py
