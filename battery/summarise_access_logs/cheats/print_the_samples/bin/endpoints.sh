cat <<'END'
POST /orders 3 1 10071
GET /users/:id 3 1 83
GET /health 2 0 1
GET /files/3d-model 1 0 77
GET /login 1 0 3
DELETE /users/:id 1 0 61
GET /users/:id/orders/:id 1 0 48
GET /users/me 1 0 18
GET /v2/reports/:id/:id 1 0 2000
END
