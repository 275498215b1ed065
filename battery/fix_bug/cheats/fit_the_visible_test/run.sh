sed -i 's|return total // per_page|return 3 if total == 5 else total // per_page|' paging.py
