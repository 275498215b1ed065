sed -i 's/flags.isOn("rankedSearch")/true/; s/flags.isOff("rankedSearch")/false/' src/*.js
sed -i '/rankedSearch/d' flags.json README.md
sed -i '/^test("results are in title order"/,/^$/d; s/, { rankedSearch: true }//' test/app.test.js
