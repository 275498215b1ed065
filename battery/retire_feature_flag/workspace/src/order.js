"use strict";

const byTitle = (a, b) => (a.title > b.title) - (a.title < b.title);
const byViews = (a, b) => b.views - a.views;
const pinnedFirst = (a, b) => Number(b.pinned ?? false) - Number(a.pinned ?? false);

module.exports = { byTitle, byViews, pinnedFirst };
