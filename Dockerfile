FROM python:3.15-slim
COPY pyproject.toml README.md LICENSE /source/
COPY graphrec /source/graphrec
COPY cypher /source/cypher
RUN pip install --no-cache-dir "/source[serve]" && useradd --create-home graphrec
USER graphrec
WORKDIR /home/graphrec
EXPOSE 8000
HEALTHCHECK --start-period=120s CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["graphrec"]
CMD ["serve", "--host", "0.0.0.0", "--wait"]
