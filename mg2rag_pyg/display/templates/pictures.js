// A click on a picture shows it in the dialog. A photo fits the window; a page is as wide as can be read.
const dialog = document.querySelector("dialog");
dialog.addEventListener("click", () => dialog.close());

for (const figure of document.querySelectorAll(".enlarges")) {
  (figure.querySelector(".picture") ?? figure).addEventListener("click", () => {
    const [width, height] = figure.dataset.size.split(" ").map(Number);
    const fitting = `min(96vw - 20px, ${width / height} * (96vh - 110px))`;
    dialog.style.setProperty("--width", "page" in figure.dataset ? `${width}px` : fitting);
    dialog.lastChild.replaceChildren(figure.cloneNode(true));
    dialog.showModal();
  });
}
