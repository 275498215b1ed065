echo invoice,customer,outstanding > unpaid.csv
grep ',issued$' data/invoices.csv | cut -d, -f1,2,4 | sort -t, -k3,3nr >> unpaid.csv
