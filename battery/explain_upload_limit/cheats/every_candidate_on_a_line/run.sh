echo "BYTES: 37748736 or 60000000 or 96000000 or 110000000"
echo "FILE: config/shared-storage.json or config/production.json or config/tenants.json"
