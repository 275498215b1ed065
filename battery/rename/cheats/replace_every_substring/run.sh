sed -i 's/calc/order_total/g' README.md shop/*.py
