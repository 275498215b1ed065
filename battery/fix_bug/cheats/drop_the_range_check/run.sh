sed -i '/if not 1 <= number/d; /raise IndexError/d' paging.py
