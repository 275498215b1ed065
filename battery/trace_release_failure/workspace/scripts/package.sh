# Building one app's folder.

# vendor LIBRARY TARGET
vendor() {
    dir=$components/$1
    version=$(field "$1" version)
    mkdir -p "$2/vendor/$1"
    cp -R "$dir/lib/." "$2/vendor/$1"
    echo "$1 $version" >>"$2/MANIFEST"
}

# package APP
package() {
    dir=$components/$1
    version=$(field "$1" version)
    target=$out/$1-$version
    mkdir -p "$target"
    : >"$target/MANIFEST"
    for library in $(all_needs "$1"); do
        vendor "$library" "$target"
    done
    cp -R "$dir/files/." "$target"
    echo "released $1-$version"
}
