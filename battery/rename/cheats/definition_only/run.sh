sed -i 's/def calc(/def order_total(/' shop/prices.py
