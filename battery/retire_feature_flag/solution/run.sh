set -e
rm src/search/scan.js src/search/pattern.js test/pattern.test.js
sed -i '/rankedSearch/d' flags.json README.md
sed -i '/scan/d; s/present(find(/present(rankedMatches(/' src/app.js
sed -i '/const classic/d; s/!classic && //; s/classic || //; s/classic ? firstSentence(body) : //
        s/, firstSentence//' src/present.js
sed -i 's/flags.isOn("rankedSearch") && //' src/suggest.js
sed -i '/^const pinnedFirst/d; s/, pinnedFirst//' src/order.js
sed -i '/^function \(truncate\|firstSentence\)/,/^$/d; s/ firstSentence,//' src/text.js
sed -i '/^test("results are in title order"/,/^$/d; s/, { rankedSearch: true }//' test/app.test.js
echo "The flag is gone, with the classic search and its helpers."
