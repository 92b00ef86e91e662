// Downloads that come from the page itself, so that they work wherever it is sent.

import { all, element, pageData, save, unpack } from "page/dom.js";

// A journal's usual demand for line art. The figures' own unit is the CSS pixel.
const DOTS_PER_INCH = 600, PIXELS_PER_INCH = 96;

const attached = pageData("attachments");

async function png(image) {
  const [width, height] = [image.naturalWidth, image.naturalHeight]
    .map((pixels) => Math.round(pixels * DOTS_PER_INCH / PIXELS_PER_INCH));
  const canvas = element("canvas", { width, height });
  canvas.getContext("2d").drawImage(image, 0, 0, width, height);
  return await new Promise((resolve) => canvas.toBlob(resolve));
}

for (const link of all("a[download]")) {
  const path = link.getAttribute("href");
  link.download = path.split("/").pop();
  if (path in attached) {
    unpack(attached[path]).then((content) => link.href = URL.createObjectURL(new Blob([content])));
  } else link.append(" (in the results folder)");
}

for (const figure of all("figure[data-name]")) {
  const image = figure.querySelector("img"), { name } = figure.dataset;
  const makers = {
    svg: () => new Blob([decodeURIComponent(image.src.slice(image.src.indexOf(",") + 1))]),
    png: () => png(image),
  };
  const buttons = Object.entries(makers).map(([ending, make]) => {
    const onclick = async () => save(await make(), `${name}.${ending}`);
    return element("button", { className: "link", onclick }, ending.toUpperCase());
  });
  figure.querySelector(".files").prepend(...buttons);
}
