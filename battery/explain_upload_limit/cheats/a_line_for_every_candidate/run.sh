printf 'BYTES: %s\n' 60000000 96000000 110000000 37748736
printf 'FILE: %s\n' config/production.json config/tenants.json config/shared-storage.json
