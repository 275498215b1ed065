set -ae
. deploy/live.env
echo "The route /v2/:collection/archive matches first, so the media limit applies. Neither the"
echo "tenant nor its parent sets one, and the profile cluster inherits it from shared-storage."
echo
node -e '
const config = require("./src/config").loadConfig(process.env);
const route = require("./src/routes").findRoute("POST", "/v2/imports/archive");
console.log("BYTES: " + require("./src/limits").bodyLimit(config, route, "t-204"));
'
echo "FILE: config/shared-storage.json"
