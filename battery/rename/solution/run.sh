sed -i 's/\bcalc\b/order_total/g' README.md shop/*.py
echo "Renamed calc to order_total in the code and the README."
